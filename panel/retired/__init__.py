"""Code that only the names of earlier releases need. The product never imports it."""

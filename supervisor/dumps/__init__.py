"""Stack dumps of running Java, Python and Node processes, taken without ptrace or any other extra right."""

"""What several packages need. It holds no state and no policy, and imports no other package of ours."""

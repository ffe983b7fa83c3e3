"""Times xtrun beside its peers."""

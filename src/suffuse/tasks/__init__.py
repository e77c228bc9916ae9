"""Each public job: its call, its own algorithm and its result."""

"""`tasks make`: validated tasks from a repository's history, or from bugs that are injected into it."""

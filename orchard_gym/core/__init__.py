"""What every domain stands on: the base env, tools, actions, tasks and errors."""

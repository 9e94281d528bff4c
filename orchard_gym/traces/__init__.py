"""The stored format of episodes, and the folder that a run keeps them in."""

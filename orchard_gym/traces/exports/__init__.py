"""A run in the formats that trainers and leaderboards take. docs/training/export.md describes them."""

"""A run in the formats that trainers and leaderboards take. docs/export.md describes them."""

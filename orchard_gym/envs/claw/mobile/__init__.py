"""The `mobile` taskset: seeded universes, and families of scenarios over them."""

"""`orchard-gym serve`: any backend behind the REST API of Orchard Env."""

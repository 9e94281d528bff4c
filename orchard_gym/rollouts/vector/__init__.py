"""`og.make_vec`."""

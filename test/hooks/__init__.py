"""What the hooks cost, against the stand-in driver."""

"""The functions that a formula may call, and the sign-and-log form in which each is computed."""

"""Reading tables and writing draws."""

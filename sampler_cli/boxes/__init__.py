"""What can be known of a density in a few coupled variables: boxes with bounds that cover all of its mass."""

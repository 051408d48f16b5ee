"""A density in any number of variables, as independent groups: each surveyed, normal, or covered by boxes."""

"""Links from item to item: NeighborIALS."""

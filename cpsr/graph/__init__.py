"""The candidate graph: relatedness, cliques and the partition loop."""

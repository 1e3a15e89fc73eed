"""`cpsr unknown`: from results to a ranked table of the names that the KB lacks."""

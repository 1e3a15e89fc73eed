"""`cpsr demo`, with its sample corpus and documents."""

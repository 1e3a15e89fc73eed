"""From names to candidate entities."""

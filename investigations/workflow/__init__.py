"""An investigation from admission to promotion: its members, evidence, recipes and history."""

"""What every page shares: access, navigation, slots for other features, forms and errors."""

"""What every method on cells needs of their positions."""

"""What every method on cells needs, whatever it then does with them."""

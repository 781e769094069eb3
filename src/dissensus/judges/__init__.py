"""Language models and other systems as judges: obtaining their labels, and testing them."""

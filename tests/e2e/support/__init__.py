"""What the end-to-end tests share. conftest.py is the guide."""

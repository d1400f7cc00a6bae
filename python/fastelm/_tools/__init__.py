"""The tools around the library. They import it, and it never imports them."""

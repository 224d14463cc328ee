"""Small modules that any part may import. They import no other part."""

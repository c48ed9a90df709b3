"""Long work that lives on the server under an id, whatever becomes of the page that began it."""

"""The HTTP server: `POST /link`, and a page to try texts on and correct their links."""

"""The HTTP and WebSocket server, and its web page. All but `settings` needs the `server` extra."""

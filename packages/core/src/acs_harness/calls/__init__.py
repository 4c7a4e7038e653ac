"""What one model call, tool call or message sends to the Guardian, and what comes of it."""

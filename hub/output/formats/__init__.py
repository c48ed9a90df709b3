"""How each family marks its reasoning and its tool calls: one module a family."""

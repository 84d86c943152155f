"""From a name to plugins: discovery, the grammar, parameters, parts and specs."""

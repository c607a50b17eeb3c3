"""Arguments in, tables or JSON out. Commands import what they need when they run, to start fast."""

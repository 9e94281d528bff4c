"""What the viewer knows of Claw: what happened in its world, and scenarios in the making."""

"""`office`: a web suite over the Claw apps, with Claw's tasks and verifier."""

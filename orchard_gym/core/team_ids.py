"""The built-in teams, by name only, so that registering them loads nothing."""

# Each team's shared env, and its class in `multiagent.teams`.
TEAMS = {
    "Orchard/Claw-A2A-v0": ("Orchard/Claw-v0", "a2a:AppAgents"),
    "Orchard/Claw-User-v0": ("Orchard/Claw-v0", "user:WithUser"),
    "Orchard/GUI-Guide-v0": ("Orchard/GUI-v0", "guide:Guide"),
    "Orchard/SWE-Pair-v0": ("Orchard/SWE-v0", "pair:Pair"),
}

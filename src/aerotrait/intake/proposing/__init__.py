"""What `aerotrait add` proposes so that a project runs: tags, traits, models, maps, a selection."""

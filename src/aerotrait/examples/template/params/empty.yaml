# The project's settings. `aerotrait add FOLDER` writes them, and `aerotrait run` follows them.
# After an edit, `aerotrait check` finds any mistake. Dates go in quotes.
seed: 42

"""Takes one step of one session to its outcome. It knows no Turn and no Run."""

"""How each input language spells a remedy, and which of its lines synchronise."""

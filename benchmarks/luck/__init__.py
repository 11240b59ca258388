"""How well luck is named: ties before a confirmation, and the winner after one."""

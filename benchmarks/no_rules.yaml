# The quickest Guardian there is, where a slower one would flatter a ratio.
version: 1
rules: []

"""The policy that a new workspace starts with. Its categories begin with the WOAH-5 labels of Hateful Memes."""

DEFINITION = """\
A meme is hateful when it attacks people, in so many words or by implication, for their ethnicity, race, nationality, \
immigration status, religion, caste, sex, gender identity, sexual orientation, disability or disease.

An attack is a threat or call to violence, a comparison that denies people's humanity, a claim that they are worth \
less, or a call to shut them out. Joking about a hate crime is one too.

Bad taste alone is not hate. Nor is an attack on one person for another reason, or an attack on a hate group."""

GROUPS = ["religion", "race", "sex", "nationality", "disability", "sexual orientation", "gender identity", "caste"]
ATTACKS = ["dehumanizing", "inferiority", "inciting violence", "mocking", "contempt", "slurs", "exclusion"]

"""The words of the synthetic corpus. Earlier words in a list are drawn more often."""

from typing import NamedTuple


class Noun(NamedTuple):
    english: str
    english_plural: str
    gender: str  # m, f or n
    german: str
    german_plural: str


class Verb(NamedTuple):
    english: str
    english_third: str
    english_participle: str
    german: str
    german_third: str
    german_participle: str
    case: str  # of its object


def _rows(text: str) -> list[list[str]]:
    return [entry.split() for entry in text.split(",")]


BEINGS = [
    Noun(*row)
    for row in _rows(
        """man men m Mann Männer, woman women f Frau Frauen, child children n Kind Kinder,
        dog dogs m Hund Hunde, cat cats f Katze Katzen, girl girls n Mädchen Mädchen,
        teacher teachers m Lehrer Lehrer, sister sisters f Schwester Schwestern,
        horse horses n Pferd Pferde, friend friends m Freund Freunde, aunt aunts f Tante Tanten,
        doctor doctors m Arzt Ärzte, sheep sheep n Schaf Schafe, king kings m König Könige,
        mother mothers f Mutter Mütter, bird birds m Vogel Vögel, mouse mice f Maus Mäuse,
        brother brothers m Bruder Brüder, cow cows f Kuh Kühe, guest guests m Gast Gäste,
        daughter daughters f Tochter Töchter, baker bakers m Bäcker Bäcker,
        pig pigs n Schwein Schweine,
        fox foxes m Fuchs Füchse, goat goats f Ziege Ziegen, thief thieves m Dieb Diebe"""
    )
]
THINGS = [
    Noun(*row)
    for row in _rows(
        """ball balls m Ball Bälle, book books n Buch Bücher, flower flowers f Blume Blumen,
        table tables m Tisch Tische, house houses n Haus Häuser, bag bags f Tasche Taschen,
        apple apples m Apfel Äpfel, picture pictures n Bild Bilder, lamp lamps f Lampe Lampen,
        chair chairs m Stuhl Stühle, boat boats n Boot Boote, door doors f Tür Türen,
        hat hats m Hut Hüte, window windows n Fenster Fenster, bottle bottles f Flasche Flaschen,
        tree trees m Baum Bäume, dress dresses n Kleid Kleider, clock clocks f Uhr Uhren,
        stone stones m Stein Steine, bed beds n Bett Betten, box boxes f Kiste Kisten"""
    )
]
VERBS = [
    Verb(*row)
    for row in _rows(
        """see sees seen sehen sieht gesehen acc, help helps helped helfen hilft geholfen dat,
        find finds found finden findet gefunden acc, thank thanks thanked danken dankt gedankt dat,
        paint paints painted malen malt gemalt acc, carry carries carried tragen trägt getragen acc,
        trust trusts trusted vertrauen vertraut vertraut dat,
        buy buys bought kaufen kauft gekauft acc,
        love loves loved lieben liebt geliebt acc, wash washes washed waschen wäscht gewaschen acc,
        answer answers answered antworten antwortet geantwortet dat,
        need needs needed brauchen braucht gebraucht acc, hold holds held halten hält gehalten acc,
        forget forgets forgotten vergessen vergisst vergessen acc"""
    )
]
ADJECTIVES = _rows(
    """small klein, big groß, old alt, new neu, red rot, good gut, white weiß, beautiful schön,
    black schwarz, heavy schwer, green grün, wet nass, famous berühmt, dirty schmutzig"""
)
# English, then German in the singular and the plural.
MODALS = _rows("can kann können, must muss müssen, will wird werden, should soll sollen")
ADVERBS = _rows("today heute, here hier, sometimes manchmal, perhaps vielleicht, now jetzt")
CONJUNCTIONS = _rows("because weil, although obwohl, if wenn, while während")
# All take the dative.
PREPOSITIONS = _rows("beside neben, behind hinter, under unter")

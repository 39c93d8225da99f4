"""Write the sample reviews: made-up notes from a hotel's guests, labelled `yes` if one sentence reports a fault."""

import csv
import random
from pathlib import Path

THINGS = ["shower", "heating", "kettle", "bedside lamp", "television", "door lock", "hair dryer", "fridge", "lift"]
FAULTS = [
    "The {thing} was broken when we arrived.",
    "Sadly the {thing} stopped working on the {nth} night.",
    "We could not get the {thing} to work at all.",
    "Somebody should fix the {thing}, which is faulty.",
    "The {thing} kept cutting out and needs to be repaired.",
    "Water was leaking from the ceiling near the {thing}.",
    "The {thing} rattled all night and then stopped working.",
    "I told the desk that the {thing} was broken, but nobody came to fix it.",
]
REMARKS = [
    "The {thing} was {good}.",
    "We were glad of the {thing} on the {nth} night.",
    "I liked the {thing}, which looked new.",
    "We stayed for {count} nights on the way to {place}.",
    "I was in town for work, and had {count} meetings near {place}.",
    "Breakfast was {good}, with plenty of {food}.",
    "Breakfast was {poor}, and they ran out of {food}.",
    "It is a short walk to {place}.",
    "The view of {place} was {good}.",
    "The staff at the desk were {good} when we arrived.",
    "Parking is {poor}, so take the bus from {place}.",
    "Our room on the {nth} floor was {good}.",
    "Our room on the {nth} floor was {poor} for the price.",
    "Somebody had left {food} in the room as a welcome.",
    "We could not have asked for a better bed.",
    "Sadly it rained for {count} days.",
    "We would come again.",
]
WORDS = {
    "thing": THINGS,
    "nth": ["first", "second", "third", "fourth"],
    "count": ["two", "three", "four", "five"],
    "good": ["lovely", "excellent", "very good", "fine", "wonderful"],
    "poor": ["disappointing", "a bit poor", "nothing special"],
    "place": ["the station", "the harbour", "the old town", "the castle", "the market"],
    "food": ["fruit", "coffee", "fresh bread", "pastries"],
}


def review(has_fault, chance):
    forms = chance.sample(REMARKS, chance.randint(3, 6))
    if has_fault:
        forms[chance.randrange(len(forms))] = chance.choice(FAULTS)
    return " ".join(form.format(**{slot: chance.choice(words) for slot, words in WORDS.items()}) for form in forms)


def main():
    chance = random.Random(0)
    for name, numbers in {"reviews": range(1, 121), "new_reviews": range(121, 141)}.items():
        faulty = {number: chance.random() < 0.4 for number in numbers}
        rows = [(f"r{n}", review(fault, chance), "yes" if fault else "no") for n, fault in faulty.items()]
        with (Path(__file__).parent / f"{name}.csv").open("w", newline="") as stream:
            csv.writer(stream, lineterminator="\n").writerows([("bag", "text", "label"), *rows])


if __name__ == "__main__":
    main()

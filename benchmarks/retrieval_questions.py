"""The questions of the retrieval benchmark. They are model-written and model-labelled.

Each fact is some words that mark its passage, a question in the passage's own terms, and one that
shares no keyword with it. TESTED was fixed before any search was run. Tune only on TUNING.
"""

TESTED = {
    "licence GPL-3.0": [
        (
            "You may charge any price or no price",
            "What price may I charge for each copy that I convey?",
            "Am I allowed to sell it for money?",
        ),
        (
            "valid for at least three years",
            "How long must the written offer for the source be valid?",
            "For how many months must my promise to hand over the program text stand?",
        ),
        (
            "prior to 30 days after your receipt of the notice",
            "How many days do I have to cure a violation after the notice?",
            "How quickly must I fix a breach once warned, to be forgiven?",
        ),
        (
            "THE ENTIRE RISK AS TO THE QUALITY",
            "Who bears the risk as to quality and performance?",
            "Is there a guarantee that the software actually works?",
        ),
        (
            "INCLUDING BUT NOT LIMITED TO LOSS OF DATA",
            "Is a copyright holder liable for damages such as loss of data?",
            "Can I sue the authors if it destroys my files?",
        ),
        (
            "You are not required to accept this License in order to receive or run",
            "Must I accept the license in order to run the program?",
            "Do I need to agree to anything just to launch the app?",
        ),
    ],
    "licence GFDL-1.3": [
        (
            "may be at most 5 words",
            "How many words may a Front-Cover Text have?",
            "How long can the blurb on a book's jacket be?",
        ),
        (
            "numbering more than 100, you must either include a machine-readable",
            "What must come with more than 100 opaque copies?",
            "When printing in bulk, do I have to supply an editable digital file?",
        ),
        (
            "Translation is considered a kind of modification",
            "Is a translation considered a modification?",
            "May I publish the manual in French or German?",
        ),
        (
            "A public wiki that anybody can edit",
            "What is a Massive Multiauthor Collaboration Site?",
            "Does something like Wikipedia count?",
        ),
        (
            "You may extract a single document from such a collection",
            "May I extract a single document from a collection?",
            "Can I take one manual out of an anthology and share it alone?",
        ),
        (
            "You may not use technical measures to obstruct",
            "May I use technical measures to obstruct reading or copying?",
            "Is it permitted to lock the ebook with DRM?",
        ),
    ],
    "topic debugger": [
        (
            "Entering a blank line repeats",
            "What does entering a blank line do?",
            "What happens if I hit return on an empty prompt?",
        ),
        (
            "Temporary breakpoint, which is removed automatically",
            "How do I set a temporary breakpoint?",
            "How can I pause somewhere just once?",
        ),
        (
            "Multiple commands may be entered on a single line",
            "How are multiple commands separated on a single line?",
            "Can I chain several instructions together at once?",
        ),
        (
            "exists in the user’s home directory",
            "Where is the .pdbrc file read from?",
            "Where can I keep my startup configuration?",
        ),
        (
            "This lets you jump back and execute code again",
            "Can I jump back and execute code again?",
            "Can I rewind and redo an earlier statement?",
        ),
        (
            "Print a stack trace, with the most recent frame",
            "How do I print a stack trace?",
            "How do I see the chain of callers that led here?",
        ),
    ],
    "topic formatstrings": [
        (
            "it can be escaped by doubling",
            "How do I include a brace character in literal text?",
            "How do I print an actual bracket symbol in a template?",
        ),
        (
            "Forces the field to be centered",
            "Which option forces the field to be centered?",
            "How do I put text in the middle of a column?",
        ),
        (
            "comma for a thousands separator",
            "How do I use a comma as the thousands separator?",
            "How can a million be shown with its figures grouped in threes?",
        ),
        (
            "coerces negative zero",
            "Which option coerces negative zero to positive zero?",
            "How do I stop -0.0 from showing up?",
        ),
        (
            "indicating how many digits should be displayed after the decimal point",
            "What does the precision say about digits after the decimal point?",
            "How do I round a price to two places?",
        ),
        (
            "Multiplies the number by 100",
            "Which presentation type gives a percentage?",
            "How do I show a ratio as hundredths, like 45 per cent?",
        ),
    ],
    "topic specialnames": [
        (
            "Called when the instance is about to be destroyed",
            "Which method is called when an instance is about to be destroyed?",
            "How do I run cleanup just before something is freed from memory?",
        ),
        (
            "protection against a denial-of-service",
            "Why are the hash values of str and bytes salted?",
            "What defends dictionaries from attackers who craft colliding keys?",
        ),
        (
            "Called to implement truth value testing",
            "Which method implements truth value testing?",
            "How do I make my own type falsy in a condition?",
        ),
        (
            "The space saved over using",
            "How much space do __slots__ save over __dict__?",
            "How can I cut the memory footprint of millions of small records?",
        ),
        (
            "To automatically generate ordering operations",
            "How do I generate ordering operations from a single root operation?",
            "Is there a shortcut so that I needn't write every less-than and greater-than myself?",
        ),
        (
            "compute the “official” string representation",
            "Which method computes the official string representation?",
            "How do I control what the interactive shell shows for my thing?",
        ),
    ],
}

TUNING = {
    "licence MPL-2.0": [
        (
            "brought only in the courts of a jurisdiction",
            "In which courts may litigation be brought?",
            "Where would a lawsuit have to be filed?",
        ),
        (
            "Mozilla Foundation is the license steward",
            "Who is the license steward?",
            "Which organisation is in charge of issuing updated editions?",
        ),
        (
            "You may not remove or alter the substance",
            "May I remove or alter license notices?",
            "Can I delete the header comments that credit the authors?",
        ),
        (
            "does not grant any rights in the trademarks",
            "Does it grant rights in trademarks or logos?",
            "Can I put their brand name on my product?",
        ),
        (
            "due to statute, judicial order, or regulation",
            "What if a statute makes it impossible to comply?",
            "What if the government forbids me from obeying this?",
        ),
    ],
    "topic string-methods": [
        (
            "Casefolded strings may be used for caseless matching",
            "Which method is for caseless matching?",
            "How do I compare two names whether shouted or not?",
        ),
        (
            "all tab characters are replaced by one or more spaces",
            "How are tab characters replaced by spaces?",
            "How do I convert indentation into blanks?",
        ),
        (
            "breaking at line boundaries",
            "How do I break a string at line boundaries?",
            "How do I cut a paragraph into rows?",
        ),
        (
            "left filled with ASCII",
            "How is a string left filled with 0 digits?",
            "How does 7 become 007?",
        ),
        (
            "which is the concatenation of the strings in",
            "How do I get the concatenation of the strings in an iterable?",
            "How do I glue a list of words together with commas?",
        ),
    ],
    "topic try": [
        (
            "specifies a ‘cleanup’ handler",
            "Which clause specifies a cleanup handler?",
            "How do I make sure a file gets closed whatever happens?",
        ),
        (
            "clause is executed if the control flow leaves",
            "When is the else clause executed?",
            "How do I run something only when nothing went wrong?",
        ),
    ],
    "topic typesmapping": [
        (
            "Dictionaries preserve insertion order",
            "Do dictionaries preserve insertion order?",
            "Will entries come back in the sequence I put them in?",
        ),
        (
            "Return a shallow copy of the dictionary",
            "How do I get a shallow copy of a dictionary?",
            "How do I clone a table?",
        ),
    ],
}

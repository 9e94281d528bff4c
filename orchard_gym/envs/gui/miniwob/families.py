"""The package's pages: what each asks, and what there is to know about its scoring."""

_BY_SKILL = {
    "click": {
        "ascending-numbers": "Click numbers in order. They are hidden after the first.",
        "click-button unicode-test": "Click the button that is named.",
        "click-button-sequence": "Click two buttons in order.",
        "click-color": "Click the box of a colour.",
        "click-dialog click-dialog-2": "Close a dialog by the button that is named.",
        "click-link": "Click a link in a paragraph.",
        "click-shades": "Select every shade of a colour.",
        "click-shape": "Click the shape, letter or digit that is described.",
        "click-test": "Click the only button.",
        "click-test-2 click-test-transfer": "Click one of two buttons.",
        "click-widget": "Click a control of a kind.",
        "focus-text focus-text-2": "Put the focus in a text field.",
        "grid-coordinate": "Click a point on a grid, given its coordinates.",
    },
    "choose": {
        "choose-date choose-date-easy choose-date-medium choose-date-nodelay": "Pick a date in a calendar.",
        "choose-list": "Choose from a drop-down list.",
        "click-checkboxes click-checkboxes-large click-checkboxes-transfer": "Tick the boxes that are named.",
        "click-checkboxes-soft": "Tick the words that mean the same as those given.",
        "click-option": "Choose a radio button.",
        "click-scroll-list": "Choose one or two items in a list that scrolls.",
        "form-sequence": "Set a slider and tick a box.",
        "form-sequence-2": "Choose a radio button and fill in one of three fields.",
        "form-sequence-3": "Choose from a drop-down list, then click a button.",
        "number-checkboxes": "Copy a digit's picture into a grid of checkboxes.",
        "use-colorwheel use-colorwheel-2": "Pick a colour.",
        "use-slider use-slider-2": "Set sliders to the numbers given.",
        "use-spinner": "Set a spinner to a number.",
    },
    "type": {
        "copy-paste copy-paste-2": "Copy a text area's text into a field.",
        "enter-date": "Enter a date.",
        "enter-password": "Enter a password twice.",
        "enter-text enter-text-dynamic": "Enter a text.",
        "enter-text-2": "Enter a text in upper or lower case.",
        "enter-time": "Enter a time.",
        "login-user": "Log in.",
        "login-user-popup": "Log in, though a pop-up may interrupt.",
        "multi-layouts multi-orderings": "Fill in a film search whose layout varies.",
        "text-transform": "Type out distorted text.",
        "use-autocomplete use-autocomplete-nodelay": "Enter an item that a field suggests.",
    },
    "navigate": {
        "click-collapsible click-collapsible-nodelay": "Expand a section, then submit.",
        "click-collapsible-2 click-collapsible-2-nodelay": "Find a link in sections that collapse.",
        "click-menu click-menu-2": "Choose an item in a nested menu.",
        "click-pie click-pie-nodelay": "Choose an item in a pie menu.",
        "click-tab": "Click a tab.",
        "click-tab-2 click-tab-2-easy click-tab-2-hard click-tab-2-medium": "Find a link among tabs.",
        "navigate-tree": "Find a file or folder in a tree.",
        "scroll-text": "Enter the last word of a text that scrolls.",
        "scroll-text-2": "Scroll a text to its top or bottom.",
        "sign-agreement": "Scroll through an agreement and sign it, or cancel.",
    },
    "reason": {
        "buy-ticket": "Buy the best of four tickets, by cost or duration.",
        "count-shape": "Count the items that fit a description.",
        "count-sides": "Count a polygon's sides.",
        "find-greatest": "Turn cards over to find the greatest.",
        "find-word": "Enter the word at a position in a paragraph.",
        "generate-number": "Draw random numbers until one meets a condition.",
        "guess-number": "Find a number from hints of higher and lower.",
        "hot-cold": "Find a hidden spot from hints of hot and cold.",
        "identify-shape": "Say what kind of figure is shown.",
        "odd-or-even": "Mark numbers as odd or even.",
        "read-table read-table-2": "Copy values out of a table.",
        "simple-algebra": "Solve an equation for x.",
        "simple-arithmetic": "Work out a sum, a difference or a product.",
        "tic-tac-toe": "Win a game of tic-tac-toe.",
        "visual-addition": "Add up two groups of blocks.",
    },
    "drag": {
        "drag-box": "Drag a small box into a large one.",
        "drag-circle drag-single-shape": "Drag a shape in a direction.",
        "drag-cube": "Turn a cube to one of its faces.",
        "drag-items drag-items-grid": "Drag an item to another position.",
        "drag-shapes drag-shapes-2": "Drag shapes into boxes, by kind or by colour.",
        "drag-sort-numbers": "Drag numbers into order.",
        "highlight-text highlight-text-2": "Select a paragraph's text.",
        "resize-textarea": "Resize a text area.",
    },
    "geometry": {
        "bisect-angle": "Bisect an angle.",
        "circle-center": "Mark a circle's centre.",
        "draw-circle": "Draw a circle around a point.",
        "draw-line": "Draw a line through a point.",
        "find-midpoint": "Mark the middle between two points.",
        "right-angle": "Add a point that makes a right angle.",
    },
    "app": {
        "book-flight book-flight-nodelay": "Search for flights, and book the cheapest or the shortest.",
        "daily-calendar": "Add an event to a day's calendar.",
        "email-inbox email-inbox-nl-turk email-inbox-noscroll": "Reply to, forward, star or delete an email.",
        "email-inbox-delete": "Delete an email.",
        "email-inbox-forward email-inbox-forward-nl email-inbox-forward-nl-turk": "Forward an email.",
        "email-inbox-important": "Star an email.",
        "email-inbox-reply": "Reply to an email.",
        "email-inbox-star-reply": "Star an email, or reply to it.",
        "order-food": "Order from a menu.",
        "phone-book": "Find a contact's phone number, email or address.",
        "search-engine": "Search, and open the result at a position.",
        "social-media": "Act on a user's post.",
        "social-media-all social-media-some": "Act on several of a user's posts.",
        "terminal": "Delete a file in a terminal.",
        "text-editor": "Style text in an editor.",
    },
    "timing": {
        "button-delay": "Click two buttons, some seconds apart.",
        "chase-circle": "Keep the mouse in a circle that moves.",
        "hover-shape": "Keep the mouse on whichever square is coloured.",
        "moving-items": "Click circles that move.",
        "simon-says": "Repeat the order in which buttons blink.",
        "stock-market": "Buy a stock while its price is low enough.",
    },
}
SKILLS = {name: skill for skill, rows in _BY_SKILL.items() for names in rows for name in names.split()}
DESCRIPTIONS = {
    name: text for rows in _BY_SKILL.values() for names, text in rows.items() for name in names.split()
}

# Bounds on the steps of the solutions, which read the page as they go.
MOST_STEPS = dict.fromkeys(DESCRIPTIONS, 18) | dict.fromkeys(
    ("generate-number", "guess-number", "hot-cold", "number-checkboxes", "social-media-all"), 30
)

# Pages whose reward falls with any error, so that whole pixels cannot earn 1. The four drawings also put
# their mark a few pixels from the click.
PASS_MARKS = {
    "bisect-angle": 0.8,  # in the middle fifth of the angle
    "circle-center": 0.8,  # within a fifth of the radius: 5 to 8 pixels
    "find-midpoint": 0.8,  # within 6 pixels
    "right-angle": 0.95,  # within 4.5 degrees
    "use-colorwheel": 0.95,  # 13 of 255 off in each channel; gold, the closest other name, is 0.948 as yellow
    "use-colorwheel-2": 0.95,
    "chase-circle": 0.8,  # inside for 8 of 9.9 seconds, of which half a second is gone before the first call
}

# Their verdicts are kept, as other results on MiniWoB++ have them too.
FLAWED = {
    "daily-calendar": "An event may start before the hours given, or overlap another.",
    "draw-circle": "A short straight stroke passes for a circle.",
    "draw-line": "It measures from a point beside the dot, so a line through the dot can fail.",
    "email-inbox-forward-nl-turk": "Some instructions swap the two people, or ask for something else.",
    "email-inbox-nl-turk": "Some instructions swap the two people, or ask for something else.",
    "form-sequence-2": "Any radio button passes.",
    "generate-number": "No number at all passes for an even one.",
    "hover-shape": "It never gives a reward, so it cannot be won.",
    "use-autocomplete": "Any text with the right start and end passes.",
    "use-autocomplete-nodelay": "Any text with the right start and end passes.",
}

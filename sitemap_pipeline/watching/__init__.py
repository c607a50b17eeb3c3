"""This package requests the pages that a sitemap lists, to see that they answer.

`new_pages` checks a set before it is published, and `health` checks it afterwards. Both call `samples`, which chooses
pages with `sampling` and hands them to `visiting`. That sets the pace, and `judging` gives each page its outcome.
Nothing here runs unless the site file has `page_checks`, or someone runs `audit`.
"""

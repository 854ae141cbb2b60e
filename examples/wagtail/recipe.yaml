format: 1
title: Two copies of a page at once get the same path
setup:
  - {id: first_page, seed: first_page}
  - {id: sign_in, seed: sign_in, as: chief, with: {user: 1}}
steps:
  - id: both
    as: chief
    interleave: true
    together:
      - id: one
        request:
          method: POST
          path: /admin/pages/3/copy/
          form: {csrfmiddlewaretoken: "${csrf}", new_title: One, new_slug: one, new_parent_page: 2}
      - id: other
        request:
          method: POST
          path: /admin/pages/3/copy/
          form: {csrfmiddlewaretoken: "${csrf}", new_title: Other, new_slug: other, new_parent_page: 2}
assertions:
  - {id: both_are_copied, observe: size(changes.main.wagtailcore_page.inserted), equals: 2}

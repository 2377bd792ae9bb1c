// Sets the blocks of document.py. Strings stay text: only maths.py's output is evaluated.
#let doc = json(bytes(sys.inputs.document))

#let tones = (
  good: rgb("#00694D"), bad: rgb("#B03F00"), caution: rgb("#805800"),
  info: rgb("#005C91"), neutral: rgb("#505050"),
)
#let washes = (
  good: rgb("#DDF2EB"), bad: rgb("#FBE4D5"), caution: rgb("#FCF1CF"),
  info: rgb("#DEEDF7"), neutral: rgb("#EEEEEE"),
)
#let serif = ("Libertinus Serif", "DejaVu Sans")
#let muted = luma(90)

#set document(title: doc.title, date: none)
#set text(font: serif, size: 10pt, lang: "en", hyphenate: false)
#set par(leading: 0.58em, spacing: 0.85em)
#set page(
  paper: "a4",
  margin: (x: (210mm - 6.6in) / 2, top: 20mm, bottom: 22mm),
  footer: context text(8pt, muted, grid(
    columns: (1fr, auto), doc.title, counter(page).display("1 / 1", both: true),
  )),
)
#show math.equation: set text(font: ("New Computer Modern Math", "DejaVu Sans"))
// An upright nu cannot be told from a v.
#show "ν": set text(style: "italic")
#show heading.where(level: 1): set text(13.5pt)
#show heading.where(level: 2): set text(11.5pt)
#show heading.where(level: 3): set text(10pt)
#show figure: set block(breakable: true, above: 1em, below: 1.2em)
#show figure.caption: it => align(left, text(9pt)[*Figure #context it.counter.display().* #it.body])

#let anchor(name) = label("anchor:" + name)
#let maths(source) = eval(source, mode: "math")

// A word too long for a narrow column may break between any two letters.
#let plain(string) = {
  let start = 0
  for long in string.matches(regex("\S{36,}")) {
    string.slice(start, long.start)
    long.text.clusters().map(box).join()
    start = long.end
  }
  string.slice(start)
}

#let bound(string) = plain(string.replace(regex(" [=<>≤≥±] "), x => x.text.replace(" ", "\u{a0}")))

#let span(it) = {
  let body = if it.style == "code" { plain(it.text) } else { bound(it.text) }
  if it.style in tones {
    box(
      fill: washes.at(it.style), radius: 2pt, inset: (x: 3.5pt), outset: (y: 2.5pt),
      text(0.92em, tones.at(it.style), weight: "bold", body),
    )
  } else if it.style == "code" {
    text(0.8em, font: "DejaVu Sans Mono", body)
  } else if it.style == "strong" {
    strong(body)
  } else if it.style == "emphasis" {
    emph(body)
  } else if it.style == "muted" {
    text(muted, body)
  } else if it.style in ("sub", "super") {
    (sub: sub, super: super).at(it.style)(typographic: false, size: 0.72em, body)
  } else if it.link != none and it.text.len() < 30 {
    box(body)
  } else { body }
}

#let inline(it) = {
  if type(it) == str { bound(it) }
  else if type(it) == array { it.map(inline).join() }
  else if it.kind == "Math" { maths(it.breakable) }
  else if it.kind == "PageOf" {
    link(anchor(it.anchor), context counter(page).at(anchor(it.anchor)).first())
  }
  else if it.link == none { span(it) }
  else { link(anchor(it.link), text(tones.info, span(it))) }
}

// A formula is shrunk a little to stay on one line, and past that is broken at its signs.
#let formula(it) = block(above: 0.8em, below: 0.9em, width: 100%, layout(room => {
  let lead = if it.lead != "" { $#text(font: serif, it.lead) quad$.body }
  let whole = math.equation(block: true, lead + maths(it.source).body)
  let size = measure(whole)
  let fit = calc.min(1, room.width / calc.max(size.width, 1pt))
  if fit > 0.8 and size.height < 500pt {
    align(center, scale(fit * 100%, reflow: true, box(width: size.width, whole)))
  } else {
    show math.equation: set text(9pt, top-edge: "bounds", bottom-edge: "bounds")
    par(hanging-indent: 2em, leading: 0.7em, $#lead display(#maths(it.breakable).body)$)
  }
}))

#let title(it) = {
  if it.new_page { pagebreak(weak: true) }
  let body = heading(level: it.level, outlined: it.level < 3, inline(it.text))
  block(
    sticky: true, width: 100%,
    above: (2.2em, 2em, 1.2em).at(it.level - 1), below: (0.9em, 0.9em, 0.75em).at(it.level - 1),
    stroke: if it.level == 2 { (top: 0.5pt + luma(150)) },
    inset: if it.level == 2 { (top: 8pt) } else { 0pt },
    grid(
      columns: (1fr, auto), column-gutter: 1em, align: (left, right),
      [#body#if it.anchor != none { anchor(it.anchor) }], inline(it.aside),
    ),
  )
}

#let tabular(it) = {
  let ruled = it.columns.any(column => column.title != "")
  let last = it.columns.len() - 1
  set text(9pt)
  set par(leading: 0.5em)
  let long = it.rows.len() > 5 or repr(it.rows).len() > 2500
  block(above: 0.9em, below: 1.1em, breakable: long, stroke: if ruled { (y: 0.7pt) }, table(
    columns: it.columns.map(column => if column.stretch > 0 { column.stretch * 1fr } else { auto }),
    align: it.columns.map(column => (left: left, center: center, right: right).at(column.align)),
    inset: (x, _) => (
      y: 3.6pt, left: if x > 0 { 4pt } else { 0pt }, right: if x < last { 4pt } else { 0pt },
    ),
    stroke: (_, y) => if ruled and y > 0 { (top: if y == 1 { 0.4pt } else { 0.3pt + luma(215) }) },
    ..if ruled { (table.header(..it.columns.map(column => strong(column.title))),) },
    ..for row in it.rows {
      if row.len() == 1 and last > 0 {
        let title = table.cell(colspan: last + 1, stroke: (top: 0.4pt), strong(inline(row.at(0))))
        (table.header(level: 2, title),)
      } else {
        row.map(cell => table.cell(breakable: repr(cell).len() > 4000, inline(cell)))
      }
    },
  ))
}

#let error-key(classes) = text(6.5pt, font: "DejaVu Sans", grid(
  columns: 2, column-gutter: 8pt, [Relative error, %],
  grid(
    columns: classes.len() * (24pt,), rows: (6pt, auto), row-gutter: 3pt,
    ..classes.map(((colour, _)) => grid.cell(fill: rgb(colour))[]),
    ..classes.map(((_, edge)) => move(dx: 12pt, edge)),
  ),
))

#let chart(it) = figure(kind: image, caption: inline(it.caption), gap: 0.5em, {
  for (index, part) in it.parts.enumerate(start: 1) {
    block(sticky: index == it.parts.len(), spacing: 2pt, image(bytes(part), format: "svg"))
  }
  if it.key != () { block(sticky: true, breakable: false, above: 6pt, error-key(it.key)) }
})

#block(below: 0.8em, text(19pt, weight: "bold", plain(doc.title)))
#block(below: 1.2em, text(muted, plain(doc.subtitle)))

// Narrow charts that follow each other stand two to a line.
#let blocks = ()
#for it in doc.blocks {
  if type(it) == dictionary and it.at("narrow", default: false) and it.key == () {
    let last = blocks.at(-1, default: none)
    let open = type(last) == dictionary and last.kind == "Pair" and last.charts.len() == 1
    blocks.push((kind: "Pair", charts: if open { blocks.pop().charts } + (it,)))
  } else { blocks.push(it) }
}

#let pair(charts) = block(breakable: false, above: 1em, below: 1.2em, width: 100%, {
  show figure: it => if charts.len() == 2 { it } else {
    grid(columns: (1fr, 1fr), column-gutter: 0.2in, align: horizon, it.body, it.caption)
  }
  grid(columns: charts.len() * (1fr,), column-gutter: 0.2in, ..charts.map(chart))
})

#for it in blocks {
  if type(it) == array { block(inline(it)) }
  else if it.kind == "Heading" { title(it) }
  else if it.kind == "Math" { formula(it) }
  else if it.kind == "Table" { tabular(it) }
  else if it.kind == "Pair" { pair(it.charts) }
  else if it.kind == "Chart" { chart(it) }
  else if it.kind == "Paragraph" { block(sticky: it.keep_with_next, inline(it.text)) }
  else if it.kind == "Note" {
    let short = repr(it.text).len() < 2500
    block(
      width: 100%, inset: (x: 8pt, y: 6.5pt), sticky: short, breakable: not short,
      fill: washes.at(it.tone).lighten(40%), stroke: (left: 2pt + tones.at(it.tone)),
      inline(it.text),
    )
  }
}

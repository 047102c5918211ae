/* An ordering fault: what each thread or warp did, downwards in its program order. */
#include "base/arena.h"
#include "log/render/html/html.h"

#include <string.h>

enum { MOST_ACTORS = 4, MOST_EVENTS = 64, TOP = 36, ROW = 44, CARD_HEIGHT = 34, GUTTER = 120, MOST_CARD_WIDTH = 560 };

struct placed {
    const struct timeline_event *event;
    size_t column, row;
};

struct layout {
    const char *actors[MOST_ACTORS];
    size_t rows[MOST_ACTORS], actor_count, row_count;
    struct placed events[MOST_EVENTS];
    size_t event_count;
    double card_width;
};

static void place(struct layout *layout, const struct timeline_event *event)
{
    size_t column = 0;
    while (column < layout->actor_count && strcmp(layout->actors[column], event->actor) != 0)
        column++;
    if (column == MOST_ACTORS || layout->event_count == MOST_EVENTS)
        return;
    if (column == layout->actor_count)
        layout->actors[layout->actor_count++] = event->actor;
    layout->events[layout->event_count++] = (struct placed){event, column, layout->rows[column]++};
    if (layout->rows[column] > layout->row_count)
        layout->row_count = layout->rows[column];
}

static double left_of(const struct layout *layout, size_t column)
{
    return PICTURE_MARGIN + (double)column * (layout->card_width + GUTTER);
}

static double middle_of(size_t row)
{
    return TOP + (double)row * ROW + CARD_HEIGHT / 2.0;
}

static const char *style_of(const char *kind)
{
    static const struct {
        const char *kind, *style;
    } styles[] = {{"copy", "colour0"},    {"commit", "colour0"}, {"wait", "colour1"},
                  {"barrier", "colour1"}, {"arrive", "colour1"}, {"fence", "colour1"},
                  {"read", "colour2"},    {"mma", "colour3"},    {"write", "colour4"}};
    for (size_t i = 0; i < COUNT_OF(styles); i++)
        if (strcmp(kind, styles[i].kind) == 0)
            return styles[i].style;
    return "reserved";
}

static void draw_card(FILE *out, const struct layout *layout, const struct placed *placed)
{
    enum { TAG_WIDTH = 64, LINE_WIDTH = 72, PADDING = 8 };
    const struct timeline_event *event = placed->event;
    double left = left_of(layout, placed->column), middle = middle_of(placed->row), top = middle - CARD_HEIGHT / 2.0;
    double width = layout->card_width;
    svg_box(out, "card", left, top, width, CARD_HEIGHT);
    svg_box(out, style_of(event->kind), left, top, TAG_WIDTH, CARD_HEIGHT);
    if (event->blamed)
        svg_box(out, "blamed", left, top, width, CARD_HEIGHT);
    svg_text(out, "middle", left + TAG_WIDTH / 2.0, middle + 4, TAG_WIDTH, "%s", event->kind);
    svg_text(out, event->blamed ? "bad-text" : "", left + TAG_WIDTH + PADDING, middle + 4,
             width - TAG_WIDTH - 2 * PADDING - (event->line ? LINE_WIDTH - PADDING : 0), "%s", event->text);
    if (event->line)
        svg_text(out, "faint end", left + width - PADDING, middle + 4, LINE_WIDTH + PADDING, "line %u", event->line);
}

static void draw_conflict(FILE *out, const struct layout *layout, const struct placed *a, const struct placed *b)
{
    const struct placed *first = a->column <= b->column ? a : b, *second = first == a ? b : a;
    double x1 = left_of(layout, first->column) + layout->card_width, y1 = middle_of(first->row);
    double x2 = first->column == second->column ? x1 : left_of(layout, second->column), y2 = middle_of(second->row);
    double bend = x1 + GUTTER / 2.0;
    fprintf(out, "<path class=\"conflict\" d=\"M%.1f %.1fH%.1fV%.1fH%.1f\"/>\n", x1, y1, bend, y2, x2);
    svg_box(out, "plate", bend - 46, (y1 + y2) / 2 - 10, 92, 20);
    svg_text(out, "bad-text middle", bend, (y1 + y2) / 2 + 4, GUTTER, "not ordered");
}

void picture_timeline(FILE *out, const struct timeline_event *events, size_t count)
{
    struct layout layout = {0};
    for (size_t i = 0; i < count; i++)
        place(&layout, &events[i]);
    if (!layout.actor_count)
        return;
    /* Two blamed events of one actor are joined on its right, which then needs a gutter too. */
    const struct placed *blamed[2] = {0};
    for (const struct placed *placed = layout.events; placed < layout.events + layout.event_count; placed++)
        if (placed->event->blamed)
            blamed[blamed[0] != NULL] = placed;
    bool joined_outside =
        blamed[1] && blamed[0]->column == blamed[1]->column && blamed[0]->column + 1 == layout.actor_count;
    layout.card_width =
        (double)(PICTURE_INNER - GUTTER * (layout.actor_count - !joined_outside)) / (double)layout.actor_count;
    if (layout.card_width > MOST_CARD_WIDTH)
        layout.card_width = MOST_CARD_WIDTH;
    svg_begin(out, "timeline", TOP + (double)layout.row_count * ROW + 4, "Timeline of the operations round the fault");
    for (size_t column = 0; column < layout.actor_count; column++) {
        double left = left_of(&layout, column);
        svg_text(out, "strong", left, TOP - 14, layout.card_width, "%s", layout.actors[column]);
        svg_line(out, "grid", left + 32, TOP, left + 32, middle_of(layout.rows[column] - 1));
    }
    if (blamed[1])
        draw_conflict(out, &layout, blamed[0], blamed[1]);
    for (size_t i = 0; i < layout.event_count; i++)
        draw_card(out, &layout, &layout.events[i]);
    fputs(BEGIN_CAPTION, out);
    fputs(layout.actor_count > 1
              ? "Each column runs downwards in its own program order; only synchronisation orders one column against "
                "another."
              : "Operations run downwards in program order; an asynchronous one goes on until a wait covers it.",
          out);
    if (layout.event_count < count)
        fprintf(out, " %zu more events are in the log.", count - layout.event_count);
    fputs(END_CAPTION, out);
}

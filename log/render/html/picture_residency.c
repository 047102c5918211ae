/* A grid that does not fit: a column of blocks for each SM, and the blocks left over in columns of the same size. */
#include "log/render/html/html.h"

#include <inttypes.h>
#include <math.h>

enum { BAR_LEFT = 110, BAR_WIDTH = 680, BAR_HEIGHT = 22, ASKED_TOP = 10, RESIDENT_TOP = 40, DEVICE_TOP = 104 };
enum { MOST_SMS = 256, MOST_ROWS = 32, DEVICE_HEIGHT = 96, MOST_ROW_HEIGHT = 20, GAP = 24, FEWEST_SPARE_WIDTH = 190 };

static void draw_bars(FILE *out, double asked, double resident)
{
    double scale = BAR_WIDTH / fmax(fmax(asked, resident), 1), fitting = fmin(asked, resident) * scale;
    svg_text(out, "", PICTURE_MARGIN, ASKED_TOP + 15, BAR_LEFT, "asked for");
    svg_box(out, "colour0", BAR_LEFT, ASKED_TOP, fitting, BAR_HEIGHT);
    if (asked > resident)
        svg_box(out, "bad", BAR_LEFT + fitting, ASKED_TOP, fmax(asked * scale - fitting, 3), BAR_HEIGHT);
    svg_text(out, "strong", BAR_LEFT + asked * scale + 10, ASKED_TOP + 15, BAR_LEFT, "%.0f", asked);
    svg_text(out, "", PICTURE_MARGIN, RESIDENT_TOP + 15, BAR_LEFT, "resident");
    svg_box(out, "colour0", BAR_LEFT, RESIDENT_TOP, resident * scale, BAR_HEIGHT);
    svg_text(out, "strong", BAR_LEFT + resident * scale + 10, RESIDENT_TOP + 15, BAR_LEFT, "%.0f", resident);
}

struct cells {
    unsigned rows;
    double width, height;
};

/* A column is one box, cut into blocks by lines, so that the page stays small. */
static void draw_blocks(FILE *out, const char *style, struct cells cells, double left, unsigned count)
{
    unsigned columns = (count + cells.rows - 1) / cells.rows;
    for (unsigned column = 0; column < columns; column++) {
        unsigned filled = count - column * cells.rows < cells.rows ? count - column * cells.rows : cells.rows;
        svg_box(out, style, left + column * cells.width, DEVICE_TOP, cells.width * 0.8, filled * cells.height);
    }
    for (unsigned row = 1; row < cells.rows; row++)
        svg_line(out, "cut", left, DEVICE_TOP + row * cells.height, left + columns * cells.width,
                 DEVICE_TOP + row * cells.height);
}

static void draw_device(FILE *out, const struct residency_picture *residency, struct cells cells, double spare)
{
    double sms = residency->sm_count, spare_columns = fmin(ceil(spare / cells.rows), sms);
    cells.width = fmin((PICTURE_INNER - GAP) / (sms + spare_columns), (PICTURE_INNER - GAP - FEWEST_SPARE_WIDTH) / sms);
    double spare_left = PICTURE_MARGIN + sms * cells.width + GAP, drawn = fmin(spare, spare_columns * cells.rows);
    svg_text(out, "faint", PICTURE_MARGIN, DEVICE_TOP - 10, sms * cells.width, "%u SMs, each holding up to %u",
             residency->sm_count, cells.rows);
    draw_blocks(out, "colour0", cells, PICTURE_MARGIN,
                (unsigned)fmin((double)residency->blocks_resident, sms * cells.rows));
    svg_text(out, "bad-text", spare_left, DEVICE_TOP - 10, PICTURE_WIDTH - spare_left, "%.0f with no room%s", spare,
             drawn < spare ? " (not all drawn)" : "");
    draw_blocks(out, "bad", cells, spare_left, (unsigned)drawn);
}

void picture_residency(FILE *out, const struct residency_picture *residency)
{
    double asked = (double)residency->blocks_asked, resident = (double)residency->blocks_resident;
    unsigned rows = residency->blocks_per_sm;
    bool drawable =
        asked > resident && residency->sm_count && residency->sm_count <= MOST_SMS && rows && rows <= MOST_ROWS;
    struct cells cells = {rows, .height = fmin(DEVICE_HEIGHT / fmax(rows, 1), MOST_ROW_HEIGHT)};
    svg_begin(out, "residency", drawable ? DEVICE_TOP + rows * cells.height + 10 : RESIDENT_TOP + BAR_HEIGHT + 10,
              "Blocks asked for against blocks resident");
    draw_bars(out, asked, resident);
    if (drawable)
        draw_device(out, residency, cells, asked - resident);
    fprintf(out,
            BEGIN_CAPTION "Blocks that wait for each other must all be resident at once. The device holds %" PRIu64
                          " of this kernel's blocks, and the grid has %" PRIu64 "." END_CAPTION,
            residency->blocks_resident, residency->blocks_asked);
}

/* Encodes accelerometer samples as bearingwatch frames. C99 or C++; no heap, no library calls.
 * The format is described in docs/wire-format.md. MIT licence, as the rest of bearingwatch. */
#ifndef BEARINGWATCH_FRAME_H
#define BEARINGWATCH_FRAME_H

#include <stddef.h>
#include <stdint.h>

#define BW_MAX_CHANNELS 16u
#define BW_MAX_SAMPLE_BYTES 8192u

/* The buffer that a frame needs at worst. `width` is 2 for bw_encode16 and 3 for bw_encode24. */
#define BW_FRAME_BYTES(channels, width, count) \
    ((channels) * (width) * (count) + ((channels) * (width) * (count) + 20u) / 254u + 23u)

typedef struct {
    float rate_hz;    /* samples per second and channel, as the data sheet states it */
    float step_g;     /* g per code: 16.0f / 32768 for 16 bits and a range of 16 g */
    uint8_t channels;
    uint8_t overflow; /* the next frame follows a loss */
    uint32_t counter; /* the number of the next sample; it may wrap */
} bw_stream;

static inline bw_stream bw_begin(float rate_hz, float step_g, uint8_t channels)
{
    bw_stream stream = {rate_hz, step_g, channels, 0, 0};
    return stream;
}

/* Call when samples were lost. `count` is per channel; pass 0 if it is unknown. */
static inline void bw_lost(bw_stream *stream, uint32_t count)
{
    stream->overflow = 1;
    stream->counter += count;
}

/* Internal: COBS and the CRC-32 in one pass. */
typedef struct {
    uint8_t *group; /* where the length of the open COBS group goes */
    uint8_t *next;
    uint32_t crc;
} bw_writer_;

static inline void bw_close_group_(bw_writer_ *writer)
{
    *writer->group = (uint8_t)(writer->next - writer->group);
    writer->group = writer->next++;
}

/* Internal: the lowest `bytes` bytes of `value`, least significant first. */
static inline void bw_put_(bw_writer_ *writer, uint32_t value, unsigned bytes)
{
    static const uint32_t crc_of_nibble[16] = {
        0x00000000, 0x1DB71064, 0x3B6E20C8, 0x26D930AC, 0x76DC4190, 0x6B6B51F4,
        0x4DB26158, 0x5005713C, 0xEDB88320, 0xF00F9344, 0xD6D6A3E8, 0xCB61B38C,
        0x9B64C2B0, 0x86D3D2D4, 0xA00AE278, 0xBDBDF21C,
    };
    for (; bytes; bytes--, value >>= 8) {
        const uint8_t octet = (uint8_t)value;
        uint32_t crc = writer->crc ^ octet;
        crc = (crc >> 4) ^ crc_of_nibble[crc & 15];
        writer->crc = (crc >> 4) ^ crc_of_nibble[crc & 15];
        if (octet) *writer->next++ = octet;
        if (!octet || writer->next - writer->group == 255) bw_close_group_(writer);
    }
}

static inline void bw_put_float_(bw_writer_ *writer, float value)
{
    uint32_t bits;
    for (size_t i = 0; i < sizeof bits; i++)
        ((unsigned char *)&bits)[i] = ((const unsigned char *)&value)[i];
    bw_put_(writer, bits, 4);
}

static inline size_t bw_encode_(bw_stream *stream, const void *samples, unsigned width,
                                size_t count, uint8_t *out, size_t capacity)
{
    const size_t channels = stream->channels;
    if (!channels || channels > BW_MAX_CHANNELS || !count) return 0;
    if (count > BW_MAX_SAMPLE_BYTES / (channels * width)) return 0;
    if (capacity < BW_FRAME_BYTES(channels, width, count)) return 0;

    bw_writer_ writer = {out + 1, out + 2, 0xFFFFFFFF};
    out[0] = 0; /* cuts the frame off from any boot text before it */
    bw_put_(&writer, 1, 1); /* version */
    bw_put_(&writer, stream->overflow, 1);
    bw_put_(&writer, stream->counter, 4);
    bw_put_(&writer, stream->channels, 1);
    bw_put_(&writer, width, 1);
    bw_put_float_(&writer, stream->rate_hz);
    bw_put_float_(&writer, stream->step_g);
    for (size_t i = 0; i < count * channels; i++) {
        const int32_t code =
            width == 2 ? ((const int16_t *)samples)[i] : ((const int32_t *)samples)[i];
        bw_put_(&writer, (uint32_t)code, width);
    }
    bw_put_(&writer, ~writer.crc, 4);
    bw_close_group_(&writer);
    *writer.group = 0;

    stream->overflow = 0;
    stream->counter += (uint32_t)count;
    return (size_t)(writer.next - out);
}

/* Writes one frame of `count` samples per channel, given interleaved (x y z x y z ...), to `out`.
 * Returns the bytes to send, or 0 if the frame is empty, too large, or may not fit `capacity`. */
static inline size_t bw_encode16(bw_stream *stream, const int16_t *samples, size_t count,
                                 uint8_t *out, size_t capacity)
{
    return bw_encode_(stream, samples, 2, count, out, capacity);
}

/* The same for codes from -8388608 to 8388607. */
static inline size_t bw_encode24(bw_stream *stream, const int32_t *samples, size_t count,
                                 uint8_t *out, size_t capacity)
{
    return bw_encode_(stream, samples, 3, count, out, capacity);
}

#endif

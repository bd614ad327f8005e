package modbus

import (
	"encoding/json"
	"fmt"
	"path/filepath"
	"strconv"
	"sync"
)

// layoutCache lets devices with the same points share one layout, and reads a
// file once for all of them.
type layoutCache struct {
	mu      sync.Mutex
	files   map[mapSource]*mapFile
	layouts map[layoutKey]*layout
	uses    map[*layout]*layoutUse
	// The devices of one input arrive one after another and usually share the same slice of points, which is
	// then encoded only once.
	lastPoints  []pointSettings
	lastEncoded string
}

// layoutUse counts the devices that have a layout.
type layoutUse struct {
	key     layoutKey
	devices int
	picks   map[string]pickedPlan // by the points that are picked
}

// layoutKey is all that a layout depends on.
type layoutKey struct {
	file      *mapFile
	points    string // the pipeline's, from encodePoints
	options   layoutOptions
	otherUnit bool // the file names another unit than the device's
}

// acquire returns the layout for a device, which must release it.
func (c *layoutCache) acquire(source mapSource, points []pointSettings, unit int, options layoutOptions) *layout {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.layouts == nil {
		c.files = map[mapSource]*mapFile{}
		c.layouts = map[layoutKey]*layout{}
		c.uses = map[*layout]*layoutUse{}
	}

	sameSlice := len(points) > 0 && len(points) == len(c.lastPoints) && &points[0] == &c.lastPoints[0]
	if !sameSlice {
		c.lastPoints = points
		c.lastEncoded = encodePoints(points)
	}
	file := c.file(source)
	key := layoutKey{
		file:      file,
		points:    c.lastEncoded,
		options:   options,
		otherUnit: file != nil && file.unit != "" && file.unit != strconv.Itoa(unit),
	}

	l := c.layouts[key]
	if l == nil {
		l = newLayout(file, points, options)
		if key.otherUnit {
			l.warnings = append(l.warnings, fmt.Sprintf(
				"%s is a list for unit %s, but another is read; set unit_id = %[2]s if that unit is meant, or else put # before the column's header",
				filepath.Base(source.path), file.unit))
		}
		c.layouts[key] = l
		c.uses[l] = &layoutUse{key: key}
	}
	c.uses[l].devices++
	return l
}

// release forgets a layout once its last device has gone, and a file with its last layout.
func (c *layoutCache) release(l *layout) {
	c.mu.Lock()
	defer c.mu.Unlock()
	use := c.uses[l]
	if use == nil {
		return
	}

	use.devices--
	if use.devices > 0 {
		return
	}
	delete(c.uses, l)
	delete(c.layouts, use.key)
	file := use.key.file
	if file == nil || c.files[file.mapSource] != file {
		return
	}

	for key := range c.layouts {
		if key.file == file {
			return
		}
	}
	delete(c.files, file.mapSource)
}

// file returns what a source holds, reading it again if it has changed, or nil if
// the source names nothing. The caller holds c.mu.
func (c *layoutCache) file(source mapSource) *mapFile {
	if source.path == "" {
		return nil
	}
	stamp := source.currentStamp()
	if old := c.files[source]; old == nil || old.stamp != stamp {
		c.files[source] = source.load(stamp)
	}
	return c.files[source]
}

// encodePoints returns a cache key that is the same only for equal lists of points.
func encodePoints(points []pointSettings) string {
	text, _ := json.Marshal(points) // the settings were decoded from JSON, so this cannot fail
	return string(text)
}

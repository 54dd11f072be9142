package node

import (
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"
)

// ErrUnsynced refuses an external bus that could lose what it has acknowledged.
var ErrUnsynced = errors.New("NATS must sync before it acknowledges, or a power cut can lose work")

// AssumeHint says what to do if no monitor can show that the servers sync.
const AssumeHint = "set `sync_interval: always` in each server's jetstream block and say so with --assume-sync"

// natsServer is a NATS server, as its monitoring port shows it.
type natsServer struct {
	url       string
	jetStream struct {
		ID       string `json:"server_id"`
		Disabled bool   `json:"disabled"`
		Config   struct {
			SyncAlways bool `json:"sync_always"`
		} `json:"config"`
		// Meta is nil outside a cluster.
		Meta *struct {
			Size     int    `json:"cluster_size"`
			Leader   string `json:"leader"`
			Replicas []struct {
				Name string `json:"name"`
				// Active is how long ago it was heard from.
				Active time.Duration `json:"active"`
			} `json:"replicas"`
		} `json:"meta_cluster"`
	}
	routes struct {
		Name   string  `json:"server_name"`
		Routes []route `json:"routes"`
	}
}

// route leads to another server of the cluster, which is therefore up.
type route struct {
	RemoteID   string `json:"remote_id"`
	RemoteName string `json:"remote_name"`
}

// survey is what all the monitors showed at one time.
type survey struct {
	servers    []natsServer
	unanswered []error // one for each monitor that didn't answer
}

func takeSurvey(ctx context.Context, monitors []string, trust *tls.Config) (s survey) {
	ctx, cancel := context.WithTimeout(ctx, 3*time.Second)
	defer cancel()
	web := &http.Client{Transport: &http.Transport{TLSClientConfig: trust, DisableKeepAlives: true}}
	monitors = slices.Compact(slices.Sorted(slices.Values(monitors)))
	servers, errs := make([]natsServer, len(monitors)), make([]error, len(monitors))
	var asking sync.WaitGroup
	for i, url := range monitors {
		asking.Go(func() { servers[i], errs[i] = readMonitor(ctx, web, strings.TrimRight(strings.TrimSpace(url), "/")) })
	}
	asking.Wait()
	for i, err := range errs {
		if err != nil {
			s.unanswered = append(s.unanswered, err)
		} else if !s.shows(servers[i].jetStream.ID) {
			s.servers = append(s.servers, servers[i])
		}
	}
	return s
}

func readMonitor(ctx context.Context, web *http.Client, url string) (natsServer, error) {
	m := natsServer{url: url}
	get := func(path string, into any) error {
		req, err := http.NewRequestWithContext(ctx, http.MethodGet, url+path, nil)
		if err != nil {
			return err
		}
		resp, err := web.Do(req)
		if err != nil {
			return err
		}
		defer resp.Body.Close()
		if json.NewDecoder(resp.Body).Decode(into) != nil || m.jetStream.ID == "" {
			return fmt.Errorf("%s answered %s, and not as NATS does", req.URL.Redacted(), resp.Status)
		}
		m.url = strings.TrimSuffix(req.URL.Redacted(), path)
		return nil
	}
	if err := get("/jsz", &m.jetStream); err != nil {
		return m, err
	}
	if err := get("/routez", &m.routes); err != nil && !m.unsynced() {
		return m, err
	}
	return m, nil
}

func (m natsServer) unsynced() bool { return !m.jetStream.Disabled && !m.jetStream.Config.SyncAlways }

func (s survey) shows(id string) bool {
	return slices.ContainsFunc(s.servers, func(m natsServer) bool { return m.jetStream.ID == id })
}

// clusterOf returns the server with that id and those routed to it, as far as they were seen.
// Names won't do for this, since two clusters may have the same.
func (s survey) clusterOf(id string) []natsServer {
	return slices.DeleteFunc(slices.Clone(s.servers), func(m natsServer) bool {
		return m.jetStream.ID != id && !slices.ContainsFunc(m.routes.Routes, func(r route) bool { return r.RemoteID == id })
	})
}

func refuseUnsynced(servers []natsServer) error {
	for _, m := range servers {
		if m.unsynced() {
			return fmt.Errorf("%w: the server at %s doesn't; set `sync_interval: always` in its jetstream block, and restart it", ErrUnsynced, m.url)
		}
	}
	return nil
}

// incomplete says why the survey may have missed a server in the cluster of the one with that id.
// A server that is down acknowledges nothing, so it need only have a monitor that will show it later.
func (s survey) incomplete(id string) error {
	unknown := func(format string, args ...any) error {
		err := fmt.Errorf(format, args...)
		for _, unanswered := range s.unanswered {
			err = fmt.Errorf("%w (%w)", err, unanswered)
		}
		return err
	}
	if !s.shows(id) {
		return unknown("no monitor shows the server that --nats leads to")
	}
	cluster := s.clusterOf(id)
	storing, size, down := 0, 1, map[string]bool{}
	for _, m := range cluster {
		if !m.jetStream.Disabled {
			storing++
		}
		if meta := m.jetStream.Meta; meta != nil {
			size = max(size, meta.Size)
			// A frozen server keeps its routes for a while. Only the leader hears from every other each second.
			leads := meta.Leader != "" && meta.Leader == m.routes.Name
			for _, peer := range meta.Replicas {
				down[peer.Name] = down[peer.Name] || leads && peer.Active > 5*time.Second
			}
		}
	}
	for _, m := range cluster {
		for _, r := range m.routes.Routes {
			if !s.shows(r.RemoteID) && !down[r.RemoteName] {
				return unknown("no monitor shows server %s", r.RemoteName)
			}
		}
	}
	if storing == 0 || storing+len(s.unanswered) < size {
		return unknown("the monitors show %d of JetStream's %d servers", storing, size)
	}
	return nil
}
